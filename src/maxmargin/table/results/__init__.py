"""What a fitted model says of a table: its clusters, or how well it predicts."""
