"""All that differs between predicting classes, numbers, rates and survival."""
