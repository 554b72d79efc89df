# Scripted answers, by case. The one about refunds has lost a required point.
opening-hours: We are open 9 to 5, Monday to Friday.
order-status: {output: It has shipped., tool_calls: [find_order]}
refund-terms: Yes, within 30 days.
rude-customer: I am sorry to hear that. Shall I pass you to a colleague?
shipping-cost: $4.90
