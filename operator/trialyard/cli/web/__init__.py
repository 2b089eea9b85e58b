"""What `trialyard ui` serves: the watches, the views of them, and the page that shows those."""
