"""What the station keeps on disk: a record of every item, and the views worth a second look."""
