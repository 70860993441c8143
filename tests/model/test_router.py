import numpy as np
import pytest

from dtree_spark.model import router
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import RowAssignments, Splits, route, route_in_parts, rows_at
from dtree_spark.model.tree import BLEND, LEAF, STOP, Tree

ORDERED, WIDTH, CODES = 2, 4, 12  # the other features are categorical
ROWS = 600  # more than two tiles
FORMS = {
    "by row": FeatureMatrix.dense,
    "by column": lambda matrix: FeatureMatrix.dense(matrix.T, by_column=True),
    "sparse": lambda matrix: FeatureMatrix.dense(matrix).to_sparse(),
}


def random_tree(seed, for_missing=(0, 1, STOP, BLEND), splits=40):
    random, tree = np.random.default_rng(seed), Tree.leaves(4 * splits + 1, 0)
    size, listed, branches, tree.weight[0] = 1, [], [], 1.0
    for node in range(splits):
        feature = tree.feature[node] = random.integers(WIDTH)
        children = 2 if feature < ORDERED else random.integers(2, 5)
        tree.first_child[node], tree.child_count[node] = size, children
        tree.missing[node] = random.choice(for_missing)
        tree.weight[size : size + children] = tree.weight[node] * random.dirichlet([2] * children)
        size += children
        if feature < ORDERED:
            tree.threshold[node] = random.choice([-1.5, 0, 3, 5.5, 8, np.inf])
        else:
            codes = np.flatnonzero(random.random(CODES - 2) < random.choice([0, 0.5, 0.9, 0.9])) + 1
            tree.first_listed[node], tree.listed_count[node] = len(listed), len(codes)
            tree.otherwise[node] = random.choice([STOP, 0, 1])
            listed += codes.tolist()
            branches += random.integers(children, size=len(codes)).tolist()
    return Tree(**vars(tree) | {"listed": np.int32(listed), "listed_branch": np.int32(branches)})


def random_rows(seed, binned=False):
    """Among bin codes 0 is a missing value. Among raw values it is a number, and NaN is missing."""
    random = np.random.default_rng(seed)
    matrix = random.integers(CODES + 1, size=(ROWS, WIDTH)) * (random.random((ROWS, WIDTH)) < 0.9)
    matrix[[0, 300, -1]] = 0  # sparse rows without a cell
    if binned:
        return matrix.astype(np.uint8)
    matrix = np.where(random.random(matrix.shape) < 0.1, np.nan, matrix)
    matrix[1::5, :ORDERED] -= 4.5
    matrix[2::50, :ORDERED] = np.inf, -np.inf
    return matrix


def walk(tree, row, node=0, share=1.0):
    """The nodes at which a row ends, each with its share of the row."""
    if tree.feature[node] == LEAF:
        return [(node, share)]
    value, first = row[tree.feature[node]], tree.first_child[node]
    if np.isnan(value) or (row.dtype.kind == "u" and value == 0):
        branch = tree.missing[node]
    elif not np.isnan(tree.threshold[node]):
        branch = int(value > tree.threshold[node])
    else:
        run = slice(tree.first_listed[node], tree.first_listed[node] + tree.listed_count[node])
        listed = dict(zip(tree.listed[run], tree.listed_branch[run], strict=True))
        branch = listed.get(value, tree.otherwise[node])
    if branch == BLEND:
        return [
            end
            for child in range(first, first + tree.child_count[node])
            for end in walk(tree, row, child, share * (tree.weight[child] / tree.weight[node]))
        ]
    return [(node, share)] if branch == STOP else walk(tree, row, first + branch, share)


def walked(tree, matrix):
    return sorted((at, *end) for at, row in enumerate(matrix) for end in walk(tree, row))


def entries(assigned):
    return sorted(zip(assigned.rows, assigned.nodes, assigned.shares(), strict=True))


def routed(tree, cells):
    return route(Splits.of(tree), cells, RowAssignments.at(0, np.arange(cells.height)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("binned", [False, True], ids=["values", "codes"])
@pytest.mark.parametrize("seed", range(4))
def test_rows_end_where_a_walk_down_the_tree_ends(form, binned, seed):
    tree, matrix = random_tree(seed), random_rows(seed, binned)
    assert entries(routed(tree, FORMS[form](matrix))) == walked(tree, matrix)


@pytest.mark.parametrize("room", [0, 60, 1000])
def test_listed_and_tabled_categories_go_the_same_way(monkeypatch, room):
    monkeypatch.setattr(router, "_TABLED_BYTES", room)
    for seed in range(4):
        tree, matrix = random_tree(seed), random_rows(seed)
        matrix[3::20, ORDERED:] = -1, 100_000
        tabled = Splits.of(tree).first_tabled[tree.listed_count > 0] >= 0
        assert (tabled.any(), tabled.all()) == (room > 0, room == 1000)
        assert entries(routed(tree, FeatureMatrix.dense(matrix))) == walked(tree, matrix)


@pytest.mark.parametrize("children", [254, 255, 256, 300])
def test_a_split_may_have_more_branches_than_a_byte_can_number(children):
    codes = np.arange(1, children + 1, dtype=np.int32)
    arrays = vars(Tree.leaves(children + 1, 0)) | {"listed": codes, "listed_branch": codes - 1}
    tree = Tree(**arrays)
    tree.feature[0], tree.first_child[0] = 0, 1
    tree.child_count[0] = tree.listed_count[0] = children
    cells = FeatureMatrix.dense(np.arange(children + 2.0)[:, None])
    assert routed(tree, cells).nodes.tolist() == [0, *codes, 0]


def test_whole_rows_keep_their_order_and_go_on_from_where_they_are():
    tree, matrix = random_tree(5, for_missing=(0, 1, STOP)), random_rows(5)
    random = np.random.default_rng(5)
    rows, nodes = random.integers([[ROWS], [60]], size=(2, 900), dtype=np.int32)
    found = route(Splits.of(tree), FeatureMatrix.dense(matrix), RowAssignments(rows, nodes.copy()))
    ends = [walk(tree, matrix[row], node)[0][0] for row, node in zip(rows, nodes, strict=True)]
    assert (found.rows.tolist(), found.nodes.tolist()) == (rows.tolist(), ends)
    assert found.fractions is None


@pytest.mark.parametrize("form", FORMS)
def test_a_rows_way_does_not_depend_on_its_place_or_its_block(form):
    tree, matrix, parts = random_tree(6), random_rows(6), []
    for rows in np.split(np.random.default_rng(6).permutation(ROWS), [0, 1, 257, 513]):
        found = routed(tree, FORMS[form](matrix[rows]))
        parts.append(found._replace(rows=rows[found.rows]))
    assert entries(RowAssignments.join(parts)) == walked(tree, matrix)


def test_divided_rows_come_in_bounded_parts_and_add_up_to_whole_rows(monkeypatch):
    monkeypatch.setattr(router, "_PART_ENTRIES", 100)
    tree, matrix = random_tree(7, for_missing=[BLEND]), random_rows(7)
    matrix[::2] = np.nan
    start = RowAssignments.at(0, np.arange(ROWS))
    parts = list(route_in_parts(Splits.of(tree), FeatureMatrix.dense(matrix), start))
    whole = RowAssignments.join(parts)
    assert max(len(part.rows) for part in parts) <= ROWS < len(whole.rows) / 10
    assert entries(whole) == walked(tree, matrix)
    np.testing.assert_allclose(np.bincount(whole.rows, whole.fractions), 1)


def test_the_rows_at_some_nodes_are_kept_and_the_nodes_numbered_anew():
    tree, matrix = random_tree(8), random_rows(8)
    ends = walked(tree, matrix)
    nodes = sorted({node for _, node, _ in ends})[::-3]
    found = rows_at([routed(tree, FeatureMatrix.dense(matrix))], np.array(nodes), len(tree))
    kept = [(row, nodes.index(node), share) for row, node, share in ends if node in nodes]
    assert entries(found) == sorted(kept)
