---
submission_700001:
  :submitters:
  - :name: Ann Alder
    :sid: '0071'
    :email: ANN@example.edu
  - :name: Zoë Birch
    :sid:
    :email: zoe@example.edu
  :created_at: 2026-03-03 04:59:40.000000000 Z
  :score: 0.0
  :status: processed
  :results:
    score: .nan
    tests: &1 []
    leaderboard: *1
    extra_data: !binary |-
      /w==
    output: |
      waiting
      ...
  :history: []
...
submission_700002:
  :submitters:
  - :name: !binary |-
      Q3kgQ2VkYXI=
    :sid: 73
    :email: cy.cedar@other.example.edu
  - :name: Di Dogwood
    :email: di@example.edu
  :created_at: 2026-03-03 22:30:00.000000000 -08:00
  :history:
  - :submitters: []
    :created_at: 2026-03-01 10:00:00.000000000 Z
    :id: 699950
submission_700003:
  :submitters:
  - :name: Ed Elm
    :sid: '0075'
    :email: ed@example.edu
  :created_at: 2026-03-03 05:00:00.000000000 Z
