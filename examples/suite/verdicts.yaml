# What the scripted judge replies, by case.
rude-customer: {reason: "It apologises, and offers a colleague.", score: 5}
