"""Time montezuma_backward beside its peers. See --help."""

from montezuma_backward.benchmarks.suite import main

if __name__ == "__main__":
    main()
