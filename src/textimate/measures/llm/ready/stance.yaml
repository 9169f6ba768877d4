instructions: >
  Decide the writer's stance toward the target named below. Stance is not tone:
  an angry text can favour the target, and a text can take a stance without naming it.
fields:
  stance:
    type: category
    choices:
      favor: The writer supports the target.
      against: The writer opposes the target.
      none: The text gives no ground for either.
