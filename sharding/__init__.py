"""Everything that touches Redis: keys, placement, the three layouts and their Lua scripts."""
