"""Record a demo by hand."""
