"""Sphinx's settings: `python -m sphinx docs site` builds these pages into a searchable site."""

project = "Outpredict"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role = "code"  # docstrings mark code as Markdown does
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar = True
