"""All that people read: the page, the report and the plots, on one set of charts and one wording."""
