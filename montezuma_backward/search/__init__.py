"""CellVisit a demo by search, in the manner of the first phase of Go-Explore."""
