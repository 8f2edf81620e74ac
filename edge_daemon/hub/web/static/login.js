const form = document.querySelector("form");
const alert = form.querySelector(".alert");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch("login", { method: "POST", body });
    if (response.ok) return location.replace(`./${location.hash}`);
    alert.textContent = (await response.json()).error;
  } catch {
    alert.textContent = "The hub doesn't answer.";
  }
  alert.hidden = false;
});
