"""From columns to features: what each column is, what is made of it, and how that is scaled."""
