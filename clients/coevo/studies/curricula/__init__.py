"""The curriculum paper's study: its runs, its summary, and the checks of the CNN and the GAN."""
