"""Everything in a browser: one server, one theme, and the pages."""
