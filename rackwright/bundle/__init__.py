"""One folder with all that `site.yml` installs, for a site without internet."""
