"""A job and its trials as read from a cluster or kept in a folder, their analysis, and the HTML report."""
