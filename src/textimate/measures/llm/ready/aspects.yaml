instructions: >
  List each aspect of the product or service that the writer mentions, such as price, staff or delivery,
  with the writer's feeling about that aspect. List nothing if the text mentions none.
fields:
  aspects:
    type: records
    fields:
      quote: {type: quote, description: The shortest passage that judges or mentions the aspect.}
      aspect: {type: text, description: The aspect in one to three lower-case words.}
      sentiment: {type: category, choices: [positive, negative, neutral, mixed]}
