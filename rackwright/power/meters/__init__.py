"""The UPS and the meters: reading them through NUT, and acting on what they say."""
