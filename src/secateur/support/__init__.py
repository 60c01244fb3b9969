"""Small things that every layer may need and that know nothing of trees."""
