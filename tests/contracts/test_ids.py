from contracts import ids


def test_a_step_leads_to_its_turn():
    turn = ids.turn_id(ids.new_uid(), seat=3, turn=7)
    step = ids.step_id(turn, "0f3a")
    assert (ids.is_step(step), ids.turn_of(step)) == (True, turn)
    assert (ids.is_step(turn), ids.turn_of(turn)) == (False, turn)


def test_a_drivers_request_with_a_dot_is_no_step():
    request_id = f"{ids.new_uid()}-t512.e0"
    assert (ids.is_step(request_id), ids.turn_of(request_id)) == (False, request_id)
