"""The pages other than the mail page (Overview, Senders, Insights, …), with their cards and charts."""
