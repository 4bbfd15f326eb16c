"""The trainable segmentation networks."""
