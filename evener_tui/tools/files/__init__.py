"""What the file tools share: paths, listings, diffs and safe writes."""
