"""The calculator's page, which `serve` and `export` share. It needs no web server.

`description` tells what a model asks for, and `page` joins that to the files in `assets`. There,
`reading.js` checks the form, `result.js` draws the risks, and `page.js` handles the user's actions.
The risks come from `calculate`, which is in `server.js` or in `equation.js`.
"""
