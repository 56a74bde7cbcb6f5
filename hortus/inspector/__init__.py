"""The inspector: the web server behind `hortus ui`, and the page that `hortus replay` writes."""
