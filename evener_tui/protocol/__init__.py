"""Events, items, reports and methods: the values that journals store and AppWire carries. No I/O."""
