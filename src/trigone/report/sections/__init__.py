"""One module per part of the page. Each adds its text, tables and figures to a `Document`."""
