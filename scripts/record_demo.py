"""Record a demo by hand. See --help."""

from montezuma_backward.record import launch

if __name__ == "__main__":
    launch()
