"""The model behind `auto`: from the trials so far, how well each trial or new point would end.

Only `evidence` is imported with the operator. The rest needs SciPy, and comes in with the first fit.
"""
