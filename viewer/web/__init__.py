"""The Streamlit viewer. `server` serves `frame`, which draws one of the `screens`."""
