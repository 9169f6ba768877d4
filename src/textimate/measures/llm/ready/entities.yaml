instructions: >
  List the organisations, brands, products, people and places that the text names, each once.
  List nothing that is only implied. A competitor is a rival of the firm that the writer addresses or reviews.
fields:
  entities:
    type: records
    fields:
      name: {type: quote, description: The name as the text spells it.}
      kind: {type: category, choices: [organisation, brand, product, person, place]}
      competitor: {type: yes_no, description: Whether it is a competitor or a competitor's product.}
      sentiment:
        type: category
        description: The writer's feeling toward it.
        choices: [positive, negative, neutral, mixed]
