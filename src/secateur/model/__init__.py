"""What a fitted tree is: plain frozen data that needs neither Numba nor scikit-learn."""
