from xml.etree import ElementTree

from benchmarks.kernels.chart import chart


def test_each_cell_has_its_speed_up_and_only_a_slower_one_has_the_warning_colour():
    rows = [
        {"kernel": "lu", "size": size, "batch": 1, "ours": 1.0, "stock": stock}
        for size, stock in enumerate([0.99, 0.999, 3.21, 41.7])
    ]
    parts = list(ElementTree.fromstring(chart(rows)))
    colours = {
        parts[index + 1].text: part.get("fill")
        for index, part in enumerate(parts)
        if part.tag.endswith("rect")
    }
    assert [text for text in colours if colours[text] == colours["under 1x"]] == [
        "0.99x",
        "under 1x",
    ]
    assert {"1.00x", "3.2x", "42x"} <= set(colours)
