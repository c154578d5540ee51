// The served page's `calculate`. It asks at the page's own address, whatever a proxy makes that.

async function calculate(request) {
  const body = JSON.stringify({ ...request, fingerprint: MODEL.fingerprint });
  const headers = { "content-type": "application/json", "x-calculator": "1" };
  let answer;
  try {
    answer = await (await fetch(location.pathname, { method: "POST", headers, body })).json();
  } catch {
    throw new Wrong(
      "The server does not answer. Try again, or tell the person who runs this calculator.",
    );
  }
  if (answer.errors)
    throw new Wrong(
      answer.errors
        .map(({ field, message }) => (field ? `${field}: ${message}` : message))
        .join(" "),
    );
  return answer;
}
