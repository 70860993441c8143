import shlex
from pathlib import Path

import pytest

from dtree_spark.cli import COMMANDS, flags
from dtree_spark.cli.commands import compare, evaluate, predict, show, train
from dtree_spark.settings.parameters import Settings


def read(module, words):
    return flags.read(module.Options, "dtree-spark", shlex.split(words))


def test_every_setting_has_a_flag(command):
    help = command("train", "--help").out
    assert [name for name in Settings.model_fields if flags.flag_of(name) not in help] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    assert COMMANDS[name] in command(name, "-h").out


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("", {}),
        ("--max-memory-in-mb 3 --algorithm C45", {"maxMemoryInMB": 3, "algorithm": "c45"}),
        ("--features a b --features c --label 7", {"featureCols": [*"abc"], "labelCol": "7"}),
        ("--drop none --max-depth none", {"dropCols": ["none"], "maxDepth": None}),
        ("--categorical-features-info 0=2,3=4", {"categoricalFeaturesInfo": {0: 2, 3: 4}}),
        ("""--categorical-features-info '{"1":5}'""", {"categoricalFeaturesInfo": {1: 5}}),
        ("--label a --label-col null --seed=-3", {"labelCol": "null", "seed": -3}),
        ("--seed 1 --bootstrap --no-bootstrap", {"seed": 1, "bootstrap": False}),
        ("--class-weight a=2 b=c=3", {"classWeight": {"a": 2, "b=c": 3}}),
        ("--class-weight balanced", {"classWeight": "balanced"}),
        ("--thresholds 0.2,0.8 --drop '[1]'", {"thresholds": [0.2, 0.8], "dropCols": ["[1]"]}),
    ],
)
def test_only_the_settings_given_are_read_and_by_their_types(words, values):
    assert read(train, f"t.csv {words}").settings == values


@pytest.mark.parametrize(
    ("words", "values"),
    [
        (
            "--missing -999 - '' -1.5 --no-header",
            {"missing": ["-999", "-", "", "-1.5"], "header": False},
        ),
        ("--types 'Zip.Code=text' n=date", {"types": {"Zip.Code": "text", "n": "date"}}),
        ("--separator - --sheet 2", {"separator": "-", "sheet": "2"}),
    ],
)
def test_reading_flags(words, values):
    assert read(train, f"t.csv {words}").reading == values


@pytest.mark.parametrize(
    "words", ["m d --output o -q", "-q m --output o d", "--output=o -q -- m d"]
)
def test_arguments_stand_before_or_after_flags(words):
    options = read(predict, words)
    assert (options.model, options.data, options.output, options.quiet) == ("m", "d", "o", True)


@pytest.mark.parametrize(
    ("words", "json", "outputs"),
    [
        ("", False, ()),
        ("--json", True, ()),
        ("--json --seed 2", True, ()),
        ("--json -", "-", ()),
        ("--json true", "true", ("true",)),
    ],
)
def test_json_of_compare_may_name_a_file(words, json, outputs):
    options = read(compare, f"t.csv {words}")
    assert (options.json_, options.outputs) == (json, outputs)


def test_texts_are_kept_as_typed():
    assert read(show, "m --class None").class_ == "None"
    assert read(evaluate, "m d --weight ''").weightCol == ""
    assert read(predict, "m d --output o --leaf-col ''").columns == {"leafCol": ""}


def test_toml_keys_keep_their_values_and_give_way_to_flags(tmp_path):
    (tmp_path / "c.toml").write_text(
        '\ufeffdata = "t.csv"\nmaxDepth = 3\nmax-bins = 9\nlabel = "y"\nmaxFeatures = 1.0\n'
        'json = true\nfolds = 4\nheader = true\ntypes = { a = "text" }\n',
        "utf-8",
    )
    options = read(train, f"--config {tmp_path}/c.toml --max-bins 5 --types b=date --no-header")
    assert options.settings == {"maxDepth": 3, "maxBins": 5, "labelCol": "y", "maxFeatures": 1.0}
    assert options.reading == {"header": False, "types": {"b": "date"}}
    assert (options.data, options.json_, options.folds) == ("t.csv", True, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train a b", "'b' is one argument too many"),
        ("train a --label", "--label requires an argument. See dtree-spark train --help."),
        ("train a --features", "--features"),
        ("train a --folds [/red]", "--folds cannot be '[/red]'. Make it a valid integer."),
        ("train a --[/red]", "There is no flag --[/red]."),
        ("train --data a", "There is no flag --data."),
        ("train a --config absent", "Cannot read absent: No such file or directory."),
        ("train a --config .", "Cannot read .: Is a directory."),
        ("predict m a --outpt o", "Did you mean '--output'?"),
        ("predict m a --output o --config c.toml", "--leaf-col cannot be 3."),
        ("show m --format rule", "Did you mean 'rules'?"),
        ("compare a --repeats 0", "--repeats cannot be 0."),
        ("compare a --max-depth -1", "--max-depth cannot be -1."),
    ],
)
def test_a_wrong_word_is_told_in_one_line(command, words, message):
    Path("c.toml").write_text("leafCol = 3")
    done = command(*words.split(), status=2)
    assert message in done.err
    assert (done.out, done.err.count("\n")) == ("", 1)


def test_a_list_given_with_an_equals_sign_leaves_the_next_word():
    options = read(train, "--drop=a --missing=-x t.csv --drop b")
    assert (options.data, options.settings) == ("t.csv", {"dropCols": ["a", "b"]})
