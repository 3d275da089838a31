import pickle

from peerjury.actors.protocols.shelf import Shelf, ShelvedTexts


def test_shelved_texts_travel_to_another_process_and_take_more():
    shelf, texts = Shelf(), {"ash": "naïve \ud800\r\n", "birch": ""}
    first, second = ShelvedTexts(shelf), ShelvedTexts(shelf)
    first.update(texts)
    first, second = pickle.loads(pickle.dumps((first, second)))
    assert first["ash"] == texts["ash"]
    second["ash"] = "another"
    assert (dict(first), dict(second)) == (texts, {"ash": "another"})
