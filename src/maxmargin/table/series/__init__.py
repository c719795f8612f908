"""Tables that run in time: their dates, the step between those, and a target's earlier values."""
