"""Sphinx settings. Build the site with ``sphinx-build -W docs docs/_build/html``."""

import os
import re
from pathlib import Path

import jupytext

import intervalstats

project = "intervalstats"
release = intervalstats.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]

html_theme = "furo"
html_title = project
html_show_copyright = False
html_show_sourcelink = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 120
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_output_stderr = "remove"  # progress bars; the tests run the vignettes with warnings as errors
nb_merge_streams = True
os.environ.pop("MPLBACKEND", None)  # any backend but the notebook's own would lose the figures

autodoc_default_options = {
    "members": True,
    "exclude-members": "name, options, sample, why_point_predictors, predicts_intervals, "
    "get_metadata_routing, set_fit_request, set_score_request",
}
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_typehints = "none"

# The vignettes are kept as scripts, and the site executes them as notebooks.
here = Path(__file__).parent
(here / "vignettes").mkdir(exist_ok=True)
for script in here.parent.glob("vignettes/*.py"):
    notebook = jupytext.read(script)
    notebook.cells += jupytext.read(script.parent / "solutions" / script.name).cells
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    jupytext.write(notebook, here / "vignettes" / f"{script.stem}.ipynb")


def link_to_notebooks(app, page, source):
    """Point a link to a lesson's script, which works in the repository, at its notebook."""
    source[0] = re.sub(r"\]\(\.\./vignettes/(\w+)\.py\)", r"](vignettes/\1.ipynb)", source[0])


def setup(app):
    app.connect("source-read", link_to_notebooks)
