"""Jobs and trials, and the events that change them. Start at `table.py`.

Nothing else changes a status. Nothing here does I/O or reads a clock.
"""
