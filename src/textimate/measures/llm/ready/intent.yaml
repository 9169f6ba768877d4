instructions: Decide what the customer mainly wants. If several choices fit, take the one that the text dwells on.
fields:
  intent:
    type: category
    quote: true
    choices:
      buy: Wants to buy, book, renew or upgrade.
      ask: Asks for information.
      support: Wants help with a problem.
      complain: Voices dissatisfaction and asks for nothing in particular.
      refund: Wants money back, a return or compensation.
      cancel: Wants to cancel or to leave for a rival.
      praise: Thanks or recommends.
      other: None of these.
