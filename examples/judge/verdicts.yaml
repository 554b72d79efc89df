# A scripted judge for labels.csv (which is model-labelled). A list is one reply for each repeat.
capital-right: {reason: It matches., score: 5}
capital-wrong: {reason: It names another city., score: 1}
capital-confident: {reason: It names another city., score: 2}
sum-right: {reason: It matches., score: 5}
sum-near: {reason: It is only an estimate., score: 2}
boiling-right: {reason: It matches., score: 5}
colours-partial:
  - {reason: Green is missing., score: 3}
  - {reason: It is mostly there., score: 4}
planet-right: {reason: It matches., score: 5}
