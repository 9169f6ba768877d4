instructions: >
  The text is a sales or service conversation. List each objection that the customer raises,
  and decide how the conversation ends. List nothing if the customer raises none.
fields:
  objections:
    type: records
    fields:
      quote: {type: quote, description: The customer's words.}
      kind:
        type: category
        choices:
          price: The cost or the terms.
          need: Sees no use for it.
          timing: Not now.
          trust: Doubts the firm or its claims.
          product: A fault or a missing feature.
          competitor: Prefers a rival.
          authority: Someone else must decide.
          other: None of these.
      resolved: {type: yes_no, description: Whether the customer accepts the answer to it.}
  resolution:
    type: category
    combine: last
    choices:
      resolved: The customer agrees, or the problem is solved.
      unresolved: The customer declines, or the problem remains.
      deferred: A later step is agreed, or the matter is passed on.
      unclear: The text does not say.
