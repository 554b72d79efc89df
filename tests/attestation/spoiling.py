"""JSON documents with one part replaced, for fuzzing whatever reads them."""

from hypothesis import strategies as st

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def places(document, path=()):
    yield path
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from places(document[key], (*path, key))


def replaced(document, path, value):
    if not path:
        return value
    copy = document.copy()
    copy[path[0]] = replaced(document[path[0]], path[1:], value)
    return copy


def spoiled(document, values):
    for path in places(document):
        for value in values:
            yield ".".join(map(str, path)), replaced(document, path, value)


def spoilings(document):
    """A Hypothesis strategy."""
    place = st.sampled_from(list(places(document)))
    return st.builds(replaced, st.just(document), place, ANY_JSON)
