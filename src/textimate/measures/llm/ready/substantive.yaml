instructions: >
  Decide whether the text says something of substance on the study's subject. Fragments, menu choices,
  greetings, bare thanks, generic prompts to go on, and off-topic remarks are not substantive.
fields:
  substantive: {type: yes_no, combine: any}
