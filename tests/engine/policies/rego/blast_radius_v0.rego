package main

weights = {"create": 1, "update": 2, "delete": 10}

score = total {
	scores := [weight | weight := weights[input.resource_changes[_].change.actions[_]]]
	total := sum(scores)
}

default small = false

small {
	score < 20
}

warn[msg] {
	not small
	msg := sprintf("The plan scores %d", [score])
}
