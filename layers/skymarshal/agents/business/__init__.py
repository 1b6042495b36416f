"""The four agents that price a plan. Each explains its own share of the planner's cost, so nothing counts twice."""
