"""The HTML report: Plotly figures of what `analysis` finds, and the page around them."""
