"""Entry point of the accuracy benchmark, which compares nbdesk's real import and training with peers."""

if __name__ == "__main__":
    # Every import worker loads this module again, and importing scikit-learn would cost it seconds.
    from tests.benchmarks.accuracy_tables import main

    main()
