import pickle

from peerjury.actors.protocols.spill_file import SpilledTexts, SpillFile


def test_shelved_texts_travel_to_another_process_and_take_more():
    spill_file, texts = SpillFile(), {"ash": "naïve \ud800\r\n", "birch": ""}
    first, second = SpilledTexts(spill_file), SpilledTexts(spill_file)
    first.update(texts)
    first, second = pickle.loads(pickle.dumps((first, second)))
    assert first["ash"] == texts["ash"]
    second["ash"] = "another"
    assert (dict(first), dict(second)) == (texts, {"ash": "another"})
