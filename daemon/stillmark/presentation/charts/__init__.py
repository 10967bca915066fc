"""What is drawn. Charts with axes are laid out by `static/chart.js`, and plans by `plan_view.py`."""
