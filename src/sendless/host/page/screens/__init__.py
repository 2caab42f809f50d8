"""One module for each part of the page. `routes.py` lists their functions."""
