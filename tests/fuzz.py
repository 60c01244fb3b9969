"""Fuzzing the two readers: ``python tests/fuzz.py model|table [libFuzzer flags]``.

Any input may be refused with a ValueError. Anything else, or passing a cap, is a failure.
"""

import sys
import tempfile
import warnings
from pathlib import Path

CAPS = ["-rss_limit_mb=2048", "-timeout=30", "-max_len=8000"]
TABLE = 'Title\nx;when;kind;y\n1,5;13.01.2024;"a;b";no\n-2;14.01.2024 10:00;NA;yes\n3 %;;b;no\n'


def main(kind, flags, folder):
    import atheris

    with atheris.instrument_imports(include=["secateur.model", "secateur.saved", "secateur.cli"]):
        import secateur.cli.main
        import secateur.cli.training_table
        import secateur.saved.format
    from helpers.awkward import awkward_tree

    path, corpus = folder / "input", folder / "corpus"
    corpus.mkdir()
    (corpus / "table").write_text(TABLE)
    if kind == "model":
        for seed in range(12):
            tree, X = awkward_tree(seed)
            tree.set_params(max_depth=2).fit(X, _some_target(tree, len(X))).save(corpus / str(seed))
        secateur.load(corpus / "0").prune(leaves=2).predict(X)  # compiles, outside the time cap
    arguments = secateur.cli.main.build_parser().parse_args(["fit", str(path), "--target", "y"])

    def try_one(content):
        path.write_bytes(content)
        try:
            if kind == "table":
                secateur.cli.training_table.read_training_table(arguments)
            else:
                tree = secateur.load(path)
                tree.prune(leaves=2).to_text(), tree.to_rules(), tree.explain(X)[0]
        except ValueError:
            pass

    warnings.simplefilter("ignore")
    atheris.Setup([sys.argv[0], str(corpus), *CAPS, *flags], try_one)
    atheris.Fuzz()


def _some_target(tree, n_rows):
    if hasattr(tree, "classes_"):
        return [tree.classes_[row % len(tree.classes_)] for row in range(n_rows)]
    return [(row, 1) if hasattr(tree, "event_times_") else row for row in range(n_rows)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2:], Path(scratch))
