from tests.support.mail import ham

ANN, SHOP = "ann@example.com", "shop@example.org"


def test_a_choice_reaches_the_api_and_explain_and_the_administrator_can_list_and_remove_it(start_daemon):
    daemon, later = start_daemon(workers=2), ham("later", sender=SHOP)

    def check(person):
        result = daemon.call("POST", f"/v1/check?recipient={person}", later)
        return result["verdict"] == "spam", result.get("personal")

    for seed in range(2):
        daemon.report("spam", ham(seed, sender=SHOP), f"reporter={ANN}")
    daemon.report("ham", ham(sender="club@example.org"), f"reporter={ANN}")
    assert (check(ANN), check("bob@example.com")) == ((True, "junked this sender twice"), (False, None))
    assert daemon.metric("filterd_personal_verdicts_total", verdict="spam") == 1
    assert b"junked this sender twice" in daemon.run("explain", "--recipient", ANN, input=later).stdout
    id = daemon.call("POST", f"/v1/check?recipient={ANN}&recipient=bob@example.com", later)["id"]
    assert f"For {ANN}: junked this sender twice, so" in daemon.run("explain", "--id", id, text=True).stdout
    assert daemon.call("POST", f"/v1/explain?id={id}&recipient={ANN}")["personal"] == "junked this sender twice"
    listed = [(each["sender"], each["choice"], each["times"]) for each in daemon.json("choices", "list", ANN.upper())]
    assert listed == [("club@example.org", "rescued", 1), (SHOP, "junked", 2)]
    assert daemon.json("choices", "forget", ANN, "--sender", SHOP) == {"forgotten": 1}
    assert check(ANN) == (False, None) and len(daemon.json("choices", "list", ANN)) == 1
