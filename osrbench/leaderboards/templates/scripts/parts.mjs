// Small pieces that the page uses in several places. Preact writes every value as text.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);

export const FAMILIES = {
  siamese: "A Siamese network (SNN), trained to put images of one class close together.",
  softmax: "An ordinary classifier, trained with cross-entropy.",
  frozen: "A pretrained network, used as it is.",
  precomputed: "The outputs of a model that was run elsewhere.",
};

export const Family = ({ name }) =>
  html`<span class="family ${name}" title=${FAMILIES[name]}>${name}</span>`;

export const Terms = ({ terms }) =>
  html`<dl>${terms.map(([term, text]) => html`<dt>${term}</dt><dd>${text}</dd>`)}</dl>`;

/** A question mark that opens an explanation beside it, by mouse, touch or keyboard. */
export const Help = ({ id, term, children }) => html`
  <button class="help" popovertarget="help-${id}" aria-label="Explain ${term}">?</button>
  <span id="help-${id}" popover><b>${term}.</b> ${children}</span>
`;

async function copy({ currentTarget: button }) {
  const [code, , status] = button.parentElement.children;
  try {
    await navigator.clipboard.writeText(code.textContent);
    status.value = "Copied.";
  } catch {
    getSelection().selectAllChildren(code);
    status.value = "Selected. Copy it with your keyboard.";
  }
}

export const Command = ({ text }) => html`
  <div class="command" key=${text}>
    <code>${text}</code><button class="button" onClick=${copy}>Copy</button><output />
  </div>
`;
