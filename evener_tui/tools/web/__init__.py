"""The parts of `web_fetch`, which imports them when it is first used."""
